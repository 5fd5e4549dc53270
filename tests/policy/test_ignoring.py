import pytest

from comity.policy.ignoring import left_out

QUOTES = [
    "> {}\n",
    "  >> {}\r\n",
    "&gt; {}\n",
    '[QUOTE="Ann, post: 1"]{}[/QUOTE]',
    "[quote][quote=Bob]Hi[/quote]{}[/quote]",
    '<blockquote class="reply"><p>{}</p></blockquote>',
]
CODE = [
    "```python\n{}\n```",
    "```{}```",
    "````\n```\n{}\n````",
    "~~~\n{}\n~~~\n",
    "[code]{}[/code]",
    "<pre>{}</pre>",
]
RUDE = "You stupid idiot"


@pytest.mark.parametrize("markup", QUOTES + CODE)
def test_each_setting_leaves_out_its_own_kind(markup):
    text, quote = f"🙂 Hello.\n{markup.format(RUDE)}Bye.", markup in QUOTES
    rest = left_out(text, quotes=quote, code=not quote)
    assert (rest.split(), len(rest)) == (["🙂", "Hello.", "Bye."], len(text))
    assert left_out(text, quotes=not quote, code=quote) == text


@pytest.mark.parametrize(
    "markup", ["2 > 1, {}", ">:( {}", "```\n{}", "[quote]{}", "[/code]{}", "`{}`", "~~~ {} ~~~"]
)
def test_what_only_resembles_them_stays(markup):
    assert left_out(markup.format(RUDE), quotes=True, code=True) == markup.format(RUDE)


@pytest.mark.parametrize(
    "unit", ["[quote]", "[quote ", "<pre ", "`", "~", "~~~\n\n", "[quote]a[/quote]", " "]
)
def test_endless_markup_is_read_to_its_end(unit):
    assert left_out(f"{unit * 100_000}\n{RUDE}>", quotes=True, code=True).endswith(f"{RUDE}>")


def test_only_the_reply_is_judged(with_policy):
    detector = with_policy(ignore_quotes=True, blocked=("spoiler",))
    quoted = f"> {RUDE}, spoiler\n"
    assert with_policy().score(f"{quoted}Please be polite.").flagged
    assert not detector.score(f"{quoted}Please be polite.").flagged
    assert not detector.verdicts([f"{quoted}Please be polite.", quoted]).flagged.any()
    assert detector.predict_proba([quoted]).max() < 0.1
    assert detector.mask(f"{quoted}No, you moron.") == f"{quoted}No, you *****."
