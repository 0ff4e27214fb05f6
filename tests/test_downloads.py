"""Downloading xlsa17 and Numberbatch from a server on loopback, and looking names up."""

import gzip
import shutil
import ssl
from datetime import datetime
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.made_up import quick, toy, write_xlsa, xlsa_content
from tests.test_xlsa import refused
from tgg.core.base.errors import TggError
from tgg.read.benchmarks.numberbatch import class_vectors, words_for
from tgg.read.sources.sources import load_dataset


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_xlsa(folder / "xlsa17/data/CUB", *xlsa_content())
    return Path(shutil.make_archive(folder / "xlsa17", "zip", folder, "xlsa17"))


def download(server):
    return load_dataset(quick(dataset="CUB", fetch__url=server.url))


@pytest.mark.parametrize("faults", [[503, "cut", 500, "cut"], ["cut", "no ranges"], ["cut", 416]])
def test_a_download_retries_resumes_and_happens_once(faults, server, archive):
    server.content, server.faults = archive.read_bytes(), list(faults)
    assert len(download(server).test) == len(toy().test)
    assert max(server.starts) > 0
    requests = len(server.starts)
    download(server)
    assert len(server.starts) == requests


def test_a_download_that_breaks_off_is_carried_on_by_the_next_run(server, archive):
    server.content, server.faults = archive.read_bytes(), ["cut", *[503] * 4]
    with refused("the server answered 503"):
        download(server)
    assert download(server).dataset.names == toy().dataset.names
    assert server.starts[-1] > 0


@pytest.mark.parametrize(
    ("spoil", "faults", "message"),
    [
        (lambda _: b"\n<!doctype html><p>Sign in", [], "the server sent a web page"),
        (lambda whole: whole[:-100], [], "it is not a zip, or it is cut off"),
        (lambda whole: whole[:30_000] + bytes(9) + whole[30_009:], [], "zip"),
        (lambda whole: whole, [404], "404 Not Found"),
    ],
)
def test_a_bad_download_is_named_and_not_kept(spoil, faults, message, server, archive):
    server.content, server.faults = spoil(archive.read_bytes()), faults
    with pytest.raises(TggError, match=f"could not download.*{message}.*set source"):
        download(server)
    server.content = archive.read_bytes()
    assert download(server).dataset.names == toy().dataset.names


DATE = "Wed, 21 Oct 2015 07:28:00 GMT"


@pytest.mark.parametrize(
    ("headers", "version"),
    [({"ETag": '"a"'}, '"a"'), ({"ETag": 'W/"a"', "Last-Modified": DATE}, DATE), ({}, None)],
)
def test_a_resume_names_the_version_that_it_has(headers, version, server, archive):
    server.content, server.headers, server.faults = archive.read_bytes(), headers, ["cut"]
    download(server)
    assert server.versions == [None, version]
    assert server.starts[1] > 0


@pytest.mark.parametrize("faults", [[], ["no If-Range"]])
def test_a_file_that_changed_is_not_joined_to_the_old_part(faults, server, archive):
    server.content, server.headers = bytes(80_000), {"ETag": '"old"'}
    server.faults = ["cut", *[503] * 4]
    with refused("503"):
        download(server)
    server.content, server.headers, server.faults = archive.read_bytes(), {"ETag": '"new"'}, faults
    assert download(server).dataset.names == toy().dataset.names


def test_a_zip_that_the_server_compresses_again_is_read(server, archive):
    server.content, server.faults = gzip.compress(archive.read_bytes()), ["cut"]
    server.headers = {"Content-Encoding": "gzip"}
    assert download(server).dataset.names == toy().dataset.names


def test_an_untrusted_certificate_is_named(server, tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    dates = datetime(2020, 1, 1), datetime(2120, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (file := tmp_path / "server.pem").write_bytes(
        key.private_bytes(pem, form, serialization.NoEncryption())
        + certificate.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    server.get_request = lambda: (
        context.wrap_socket(server.socket.accept()[0], server_side=True),
        ("127.0.0.1", 0),
    )
    server.url = server.url.replace("http:", "https:")
    with pytest.raises(TggError, match=r"TLS connection failed \(certificate.*REQUESTS_CA_BUNDLE"):
        download(server)


NUMBERBATCH = b"5 2\nkiller_whale 1 0\n/c/en/black 0 2\n/c/fr/tern 9 9\ntern 2 0\ntelevision 3 3\n"


def test_class_names_find_their_vectors(server):
    server.content = gzip.compress(NUMBERBATCH)
    settings = quick(
        graph__kind="conceptnet", words__url=server.url, words__aliases={"Orca!": "killer whale"}
    )
    names = ["killer+whale", "142.Black_Tern", "tvmonitor", "orca"]
    assert words_for(names, settings).tolist() == [[1, 0], [1, 1], [3, 3], [1, 0]]
    with refused('no vector for "zebrra". Give each a known word in words.aliases'):
        words_for(["tern", "zebrra"], settings)
    assert words_for(names, quick(words__url=server.url)) is None
    assert len(server.starts) == 1


def test_without_conceptnet_the_message_names_the_other_graph(server, tmp_path):
    server.faults = [503] * 5
    with refused("set graph.kind and reconstruct.descriptions to attributes"):
        words_for(["tern"], quick(graph__kind="conceptnet", words__url=server.url))
    (path := tmp_path / "vectors.txt").write_bytes(NUMBERBATCH + b"owl 1 x\n")
    with refused("vectors.txt, line 7: expected a term and 2 numbers"):
        words_for(["tern", "owl"], quick(graph__kind="conceptnet", words__source=str(path)))


@pytest.mark.parametrize("layers", [1, 2])
def test_a_gz_that_is_served_as_encoded_is_read(layers, server):
    server.content, server.headers = NUMBERBATCH, {"Content-Encoding": "gzip"}
    for _ in range(layers):
        server.content = gzip.compress(server.content)
    settings = quick(graph__kind="conceptnet", words__url=server.url)
    assert words_for(["tern"], settings).tolist() == [[2, 0]]


TERMS = ["boeing", "boeing_###", "mp3", "b_##_#", "statue_of_liberty", "/c/fr/chat", "chat", "c++"]
TERMS += ["/c/hi/बिल्ली", "the", "/c/de/airbus_a###"]


def looked_up(tmp_path, names, aliases):
    lines = (f"{term} {at} 0\n" for at, term in enumerate(TERMS))
    (path := tmp_path / "vectors.txt").write_text("".join(lines), encoding="utf-8")
    return [TERMS[int(at)] for at in class_vectors(path, "vectors.txt", names, aliases)[:, 0]]


@pytest.mark.parametrize(
    ("name", "alias", "term"),
    [
        ("Boeing 747", None, "boeing_###"),
        ("MP3", None, "mp3"),
        ("B-52 2", None, "b_##_#"),
        ("The Statue of the Liberty", None, "statue_of_liberty"),
        ("C++", None, "c++"),
        ("jumbo", "boeing_###", "boeing_###"),
        ("jumbo", "/c/en/boeing_###", "boeing_###"),
        ("jumbo", "Boeing 747", "boeing_###"),
        ("jumbo", "/c/de/Airbus A380", "/c/de/airbus_a###"),
        ("cat", "/c/fr/chat", "/c/fr/chat"),
        ("cat", "/c/hi/बिल्ली", "/c/hi/बिल्ली"),
    ],
)
def test_names_and_aliases_are_spelt_as_numberbatch_spells(name, alias, term, tmp_path, caplog):
    assert looked_up(tmp_path, [name], {name: alias} if alias else {}) == [term]
    assert not caplog.text


def test_words_that_are_dropped_and_vectors_that_are_shared_are_named(tmp_path, caplog):
    looked_up(tmp_path, ["Boeing 747", "Boeing 737", "Boeing Dreamliner"], {})
    assert '"Boeing Dreamliner (as boeing)"' in caplog.text
    assert 'the same vector: "Boeing 747", "Boeing 737"' in caplog.text
    with refused("only in the multilingual file"):
        looked_up(tmp_path, ["cat"], {"cat": "/c/es/gato"})
