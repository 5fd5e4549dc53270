"""OpenAI's moderation protocol, as its SDKs and the guardrail libraries expect it on the wire."""
