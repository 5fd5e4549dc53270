"""The bundled model's card: `card.md`, filled with the model's own settings and figures."""

from pathlib import Path

from comity.model.model import Model
from comity.training.assembly.card import scorers_table, table


def bundled_card(model: Model, quality: str) -> str:
    template = Path(__file__).with_name("card.md").read_text(encoding="utf-8")
    return template.format(
        scorers=scorers_table(model),
        thresholds=table(list(model.thresholds), [list(model.thresholds.values())]),
        quality=quality.strip(),
    )
