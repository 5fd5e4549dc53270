"""Comments and their labels, read into memory to train or evaluate on."""

from comity.tables.labelled.data import ANY, Labelled, any_applies
from comity.tables.labelled.files import LabelledFile, read_labelled, read_texts

__all__ = ["ANY", "Labelled", "LabelledFile", "any_applies", "read_labelled", "read_texts"]
