"""Runs the op libraries and checks their values. Runs on the target's Python, 3.7 or later."""

import struct

import tensorflow as tf
import tensorflow_text as text

RELEASE = tuple(int(part) for part in text.__version__.split(".")[:2])


def decoded(value):
    if isinstance(value, list):
        return [decoded(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def expect(name, tensor, wanted):
    found = decoded(tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist())
    if found != wanted:
        raise SystemExit(f"{name} gave {found}, not {wanted}")


def sentencepiece_model(scores):
    """A unigram model in protobuf's wire format. A piece's fields are its text, score and type."""
    unknown, normal = 2, 1
    model = b""
    for piece, score, kind in [("<unk>", 0, unknown), *((it, scores[it], normal) for it in scores)]:
        spelled = piece.encode()
        message = struct.pack(f"<BB{len(spelled)}sBfBB", 0x0A, len(spelled), spelled, 0x15, score, 0x18, kind)
        model += bytes([0x0A, len(message)]) + message
    return model


expect(
    "The whitespace tokenizer",
    text.WhitespaceTokenizer().tokenize(["a felloe\tis  a rim", "Rad\ngröße"]),
    [["a", "felloe", "is", "a", "rim"], ["Rad", "größe"]],
)

expect("regex_split", text.regex_split(["hub,spoke;;rim"], "[,;]+"), [["hub", "spoke", "rim"]])

pieces = ["[UNK]", "wheel", "##wright", "##s"]
vocabulary = tf.lookup.StaticVocabularyTable(
    tf.lookup.KeyValueTensorInitializer(pieces, tf.range(len(pieces), dtype=tf.int64)), num_oov_buckets=1
)
expect(
    "The wordpiece tokenizer",
    text.WordpieceTokenizer(vocabulary, token_out_type=tf.string).tokenize(["wheelwrights", "axle"]),
    [["wheel", "##wright", "##s"], ["[UNK]"]],
)

# This one needs ICU's data, which is compiled into the library.
expect(
    "The Unicode script tokenizer",
    text.UnicodeScriptTokenizer().tokenize(["wheel바퀴車輪!"]),
    [["wheel", "바퀴", "車輪", "!"]],
)

# These read ICU's normalization tables: a ligature, a full-width letter, and an accent that is a character.
expect("normalize_utf8", text.normalize_utf8(["\ufb01ne \uff32im e\u0301"]), ["fine Rim \u00e9"])
expect("normalize_utf8 to NFD", text.normalize_utf8(["\ufb01 \u00e9"], "NFD"), ["\ufb01 e\u0301"])
expect("case_fold_utf8", text.case_fold_utf8(["Größe", "ΤΡΟΧΟΣ"]), ["grösse", "τροχοσ"])

# Its model is parsed by protobuf. The scores make two pieces likelier than the whole word.
scores = {"▁wheel": -1, "wright": -1, "s": -1, "▁wheelwright": -5, "▁rim": -1}
sentencepiece = text.SentencepieceTokenizer(sentencepiece_model(scores))
ids = sentencepiece.tokenize(["wheelwrights rim", "rims"])
expect("The sentencepiece tokenizer", ids, [[1, 2, 3, 5], [5, 3]])
expect("The sentencepiece detokenizer", sentencepiece.detokenize(ids), ["wheelwrights rim", "rims"])

# Its model is a flatbuffer, which a pybind11 module builds.
if RELEASE >= (2, 7):
    expect(
        "The fast wordpiece tokenizer",
        text.FastWordpieceTokenizer(pieces, token_out_type=tf.int64).tokenize(
            ["wheelwrights axle", "wheels"]
        ),
        [[1, 2, 3, 0], [1, 3]],
    )

print(f"tensorflow-text {text.__version__} tokenizes on TensorFlow {tf.__version__}")
