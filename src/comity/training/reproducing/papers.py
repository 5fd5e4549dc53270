"""What the two papers publish and claim."""

from typing import NamedTuple


class Claim(NamedTuple):
    text: str
    sign: int
    """That of the first recipe's lead over the second, if the claim holds."""
    first: str
    second: str
    label: str | None = None


PUBLISHED = {
    "logistic": "F1 0.44; 2.03 ms",
    "nbsvm": "AUC 0.9533",
    "bigru": "F1 0.57",
    "bilstm": "F1 0.60",
    "bigru-vectors": "F1 0.61",
    "bilstm-vectors": "F1 0.62",
    "bigru-attention": "F1 0.66; 22 ms",
    "bilstm-attention": "F1 0.66; 28 ms",
    "vdcnn-9": "F1 0.62",
    "vdcnn-17": "F1 0.62; 26 ms",
    "cascade-band": "5.18 ms",
    "bilstm-small": "AUC 0.7612",
    "bilstm-relu": "AUC 0.9728",
    "bilstm-relu-l2": "AUC 0.9648",
    "bilstm-augmented": "AUC 0.9782",
    "charcnn-lstm": "AUC 0.4991",
    "bilstm-weighted": "AUC 0.7505",
    "ensemble-mean": "No gain",
    "ensemble-stacked": "No gain",
}
CLAIMS = [
    Claim("Pretrained vectors help", 1, "bilstm-vectors", "bilstm"),
    Claim("Pretrained vectors help", 1, "bigru-vectors", "bigru"),
    Claim("Attention helps", 1, "bilstm-attention", "bilstm-vectors"),
    Claim("Attention helps", 1, "bigru-attention", "bigru-vectors"),
    Claim("Depth in VDCNN does not help", 0, "vdcnn-17", "vdcnn-9"),
    Claim("The cascade keeps quality", 0, "cascade-band", "bilstm-attention"),
    Claim("Augmentation helps identity_hate", 1, "bilstm-augmented", "bilstm-relu", "identity_hate"),
    Claim("L2 of 0.01 hurts", -1, "bilstm-relu-l2", "bilstm-relu"),
    Claim("Ensembles add nothing", 0, "ensemble-mean", "bilstm-relu"),  # Their best member on dev.
    Claim("Ensembles add nothing", 0, "ensemble-stacked", "bilstm-relu"),
]
