import re
from dataclasses import replace

import pytest

import comity
from comity.model.labels import Label
from comity.policy.file import MAX_BYTES, read_policy
from comity.policy.policy import Policy
from comity.policy.writing import write_policy

LABELS = [Label("toxic", 0.5), Label("threat", 0.3), Label("insult", 0.4)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.toml"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_model_decides_where_the_file_is_silent(path, encoding, newline):
    content = (
        "version = 1\nlabels.toxic.block = 0.9\nlabels.threat.block = 0.2\nlabels.insult.enabled = false\n"
        'terms.allowed = ["café"]'
    )
    path.write_text(content, encoding, newline=newline)
    assert read_policy(path, LABELS) == Policy(
        {"toxic": 0.5, "threat": 0.2},
        {"toxic": 0.9, "threat": 0.2},
        ("café",),
        (),
        str(path),
        frozenset({"toxic", "threat"}),
    )


def test_a_written_policy_reads_back(path):
    odd = 'odd "name".'
    policy = Policy(
        {"toxic": 0.25, odd: 1e-9},
        {"toxic": 0.75},
        allowed=('a "b"',),
        blocked=("é\\",),
        unless={"toxic": odd},
        ignore_code=True,
        unmeasured="block",
    )
    write_policy(path, policy, ["toxic", odd, "threat"], "a\nnote\r=", optional=["sexual"])
    read = read_policy(path, [Label(name, 0.5) for name in ("toxic", odd, "threat", "sexual")])
    review = policy.review | {"sexual": 0.5}
    assert read == replace(policy, review=review, source=str(path), named=frozenset(policy.review))


def test_dots_in_terms_and_comments_are_not_keys(path):
    terms = [f"spam{n}.example.org" for n in range(20_000)]
    path.write_text(f"version = 1  # It's so{'.' * 99}\nterms.blocked = {terms}", "utf-8")
    assert read_policy(path, LABELS).blocked == tuple(terms)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("term.blocked = []", "term is not a setting. Did you mean terms?"),
        ("labels.Toxic.review = 0.5", "labels.Toxic is not a label of this model. Did you mean toxic?"),
        ("labels.toxic.threshold = 0.5", "labels.toxic.threshold is not a setting"),
        ("labels.toxic = 0.5", "labels.toxic must be a table"),
        ("labels.toxic.review = 80", "labels.toxic.review must be a number from 0 to 1"),
        ("labels.toxic.review = nan", "labels.toxic.review must be a number"),
        ("labels.toxic.block = true", "labels.toxic.block must be a number"),
        ('labels.toxic.block = "0,8"', "labels.toxic.block must be a number"),
        ('labels.toxic.enabled = "no"', "labels.toxic.enabled must be true or false"),
        (
            "labels.toxic = {review = 0.9, block = 0.8}",
            "labels.toxic.review (0.9) is above labels.toxic.block",
        ),
        ('terms.blocked = "noob"', "terms.blocked must be a list"),
        ("terms.blocked = [1488]", "terms.blocked holds 1488, which is not text"),
        ('terms.blocked = [""]', "terms.blocked has '', which has no letter"),
        ('terms.blocked = [".*"]', "plain text, not patterns"),
        (f'terms.allowed = ["{"a" * 101}"]', "over the limit of 100 characters"),
        (
            'terms = {allowed = ["Café"], blocked = ["cafe"]}',
            "terms.allowed has 'Café' and terms.blocked has",
        ),
        ('labels.toxic.unless = "swearing"', 'labels.toxic.unless must be one of "severe_toxic", "obscene"'),
        ('labels.toxic.unless = "toxic"', "labels.toxic.unless must be one of"),
        ('ignore.quotes = "yes"', "ignore.quotes must be true or false"),
        ("ignore.quote = true", "ignore.quote is not a setting. Did you mean quotes?"),
        ("languages.unmeasured = true", 'languages.unmeasured must be one of "allow", "review", "block"'),
        ('preset = "lax"', 'preset must be one of "strict", "swearing", "chatbot", not "lax"'),
        ("channels = 5", "channels must be a table"),
        ("channels.kids = 5", "channels.kids must be a table, such as [channels.kids] with preset, labels"),
        ("channels.a.channels.b = {}", "channels.a.channels is not a setting"),
        ('channels."#a".labels.toxic.block = 2', 'channels."#a".labels.toxic.block must be a number'),
        ("channels.a.labels.toxik.block = 1", "channels.a.labels.toxik is not a label of this model"),
        ('channels.a.terms.blocked = ["*"]', "in channels.a, terms.blocked has '*', which has no letter"),
        ("terms.blocked = [noob]", "not valid TOML: Invalid value (at line 2"),
    ],
)
def test_a_mistake_is_named_by_its_key(path, content, message):
    path.write_text(f"version = 1\n{content}", "utf-8")
    with pytest.raises(comity.InputError, match=re.escape(message)) as raised:
        comity.load("fast", policy=path)
    assert str(path) in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "comity policy init"),
        (b"", "version = 1"),
        (b"version = 2\nnew = 1", "Upgrade Comity"),
        ("version = 1".encode("utf-16"), "not UTF-8"),
        pytest.param(b"#" * (MAX_BYTES + 1), "over the limit", id="huge"),
        pytest.param(b"a = " + b"[" * 5000, "not valid TOML", id="deep"),
        pytest.param(b"a." * 20_000 + b"a = 1", "a key has over", id="dotted"),
        pytest.param(b"[" + b'"=" . ' * 20_000 + b"a]", "a key has over", id="dotted-table"),
        pytest.param(b'x = """a""""\ny = {' + b"'#'." * 20_000 + b"a = 1}", "a key has over", id="inline"),
        pytest.param(b"".join(b"[a%d]\n" % n for n in range(20_000)), "10,000 settings", id="wide"),
        pytest.param(b'a = "' + b'\\"' * 500_000, "not valid TOML", id="unclosed"),
    ],
)
def test_a_file_that_cannot_be_read_is_explained(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(comity.InputError, match=message):
        read_policy(path, LABELS)
