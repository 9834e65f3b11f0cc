import gzip
import hashlib
import io
import json
import socket
import time
import zipfile
from types import SimpleNamespace

import pytest

from qarr import QarrError, network
from qarr.datasets import downloads, find_splinter_splits, load_examples
from qarr.datasets.downloads import RemoteFile

ROW = {"id": "h1", "question": "Who?", "context": "Ada did.", "answers": {"text": ["Ada"], "answer_start": [0]}}


def build_mrqa(*ids):
    questions = [{"qid": id, "question": "Who?", "answers": ["Ada"]} for id in ids]
    return json.dumps({"context": "Ada did.", "qas": questions}).encode()


@pytest.fixture
def publish_file(server, monkeypatch):
    """Replace the registry with an empty one, and return a function that adds a file on the mock server."""
    registry = {}
    monkeypatch.setattr(downloads, "load_registry", lambda: registry)

    def publish_file(name, content, checksum=None, url=None):
        server.files[f"/{name}"] = content
        registry[name] = RemoteFile(
            checksum or f"sha256:{hashlib.sha256(content).hexdigest()}", url or f"{server.url}/{name}"
        )

    return publish_file


def list_cached_files():
    return [path.name for path in downloads.get_cache_directory().rglob("*") if path.is_file()]


def test_named_dataset_is_downloaded_once_and_read_from_its_archive(publish_file, server):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip_file:
        for split in ("train", "dev"):
            pair = {"query_id": split, "question": "How many?", "answer": {"number": "3"}}
            zip_file.writestr(
                f"drop_dataset/drop_dataset_{split}.json", json.dumps({"p": {"passage": "Three.", "qa_pairs": [pair]}})
            )
    publish_file("drop/drop_dataset.zip", archive.getvalue())
    train, dev = load_examples("drop"), load_examples("drop", split="validation")
    assert (train.name, train.metric, train[0].id, dev[0].id) == ("drop", "drop", "train", "dev")
    assert server.requested_paths == ["/drop/drop_dataset.zip"]


def test_corrupt_cached_file_is_downloaded_again(publish_file, server):
    publish_file("hotpotqa/train.jsonl.gz", gzip.compress(build_mrqa("a")))
    downloads.fetch_file("hotpotqa/train.jsonl.gz").write_bytes(b"damaged")
    assert load_examples("hotpotqa")[0].id == "a"
    assert len(server.requested_paths) == 2


def test_invalid_rows_in_a_download_are_recorded_and_do_not_raise(publish_file):
    publish_file("hotpotqa/train.jsonl.gz", build_mrqa("a", "a"))
    examples = load_examples("hotpotqa")
    assert (len(examples), [note.reason for note in examples.notes]) == (2, ["repeated id"])


def test_git_blob_checksum_is_verified(publish_file):
    publish_file("a/hello", b"hello\n", "git-blob-sha1:ce013625030ba8dba906f756967f9e9ca394464a")
    assert downloads.fetch_file("a/hello").read_bytes() == b"hello\n"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("checksum", "checksum"),
        ("truncated", "was interrupted"),
        ("missing", "status 404"),
        ("closed", "can't be reached"),
    ],
)
def test_failed_download_caches_nothing_and_suggests_alternatives(publish_file, server, closed_url, fault, cause):
    url = {"missing": f"{server.url}/missing", "closed": closed_url}.get(fault)
    publish_file("squad/train-v1.1.json", build_mrqa("a"), "sha256:0" if fault == "checksum" else None, url)
    server.max_response_bytes = 10 if fault == "truncated" else None
    with pytest.raises(QarrError, match=f"(?s)squad.*{cause}.*--data FILE.*--data sample"):
        load_examples("squad")
    assert list_cached_files() == []


def test_unresponsive_server_times_out(publish_file, monkeypatch):
    monkeypatch.setattr(network, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_socket:
        publish_file("squad/train-v1.1.json", b"", url=f"http://127.0.0.1:{unresponsive_socket.getsockname()[1]}")
        with pytest.raises(QarrError, match="can't be reached"):
            load_examples("squad")


@pytest.fixture
def scripted_server(publish_file, server, monkeypatch):
    """Respond with each (status, Retry-After) of `server.failures`, then with the file. Record requests and delays."""
    server.failures, server.methods, server.delays = [], [], []

    class ScriptedHandler(server.RequestHandlerClass):
        def log_request(self, *_):
            server.methods.append(self.command)

        def do_GET(self):
            if not server.failures:
                super().do_GET()
                return
            status, retry_after = server.failures.pop(0)
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()

    server.RequestHandlerClass = ScriptedHandler
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=server.delays.append, time=time.time))
    publish_file("squad/train-v1.1.json", build_mrqa("a"))
    return server


def test_download_takes_one_request(scripted_server):
    assert load_examples("squad")[0].id == "a"
    assert scripted_server.methods == ["GET"]


def test_transient_statuses_are_retried_with_a_bounded_delay(scripted_server):
    scripted_server.failures = [(429, "3"), (503, "86400"), (502, None), (429, "malformed")]
    assert load_examples("squad")[0].id == "a"
    assert scripted_server.methods == ["GET"] * 5
    assert scripted_server.delays == [3, 60, 4, 8]


@pytest.mark.parametrize(("status", "expected_request_count"), [(429, 6), (500, 6), (403, 1)])
def test_persistent_failure_names_the_cache_path(scripted_server, tmp_path, status, expected_request_count):
    scripted_server.failures = [(status, None)] * 10
    with pytest.raises(QarrError, match=str(status)) as error:
        load_examples("squad")
    assert str(tmp_path / "cache" / "squad" / "train-v1.1.json") in str(error.value)
    assert len(scripted_server.methods) == expected_request_count


def test_unusable_cache_error_names_the_environment_variable(publish_file, write):
    publish_file("squad/train-v1.1.json", build_mrqa("a"))
    write("cache", "a file where the directory should be")
    with pytest.raises(QarrError, match="QARR_CACHE"):
        load_examples("squad")


def test_splinter_splits_download_only_the_requested_files(publish_file, server):
    for seed in (42, 43):
        publish_file(f"squad/squad-train-seed-{seed}-num-examples-16.jsonl", build_mrqa(f"s{seed}"))
    publish_file("squad/dev.jsonl.gz", gzip.compress(build_mrqa("test")))
    splits = find_splinter_splits("squad")
    assert (
        splits.load_train_examples(16, 43)[0].id,
        splits.load_test_examples()[0].id,
        splits.load_test_examples().metric,
    ) == ("s43", "test", "mrqa")
    assert sorted(list_cached_files()) == ["dev.jsonl.gz", "squad-train-seed-43-num-examples-16.jsonl"]


def test_registry_covers_every_named_dataset():
    entries = {entry.partition(":")[0] for splits in downloads.NAMED_DATASETS.values() for entry in splits.values()}
    assert entries <= set(downloads.load_registry())
    for name in ("squad", "hotpotqa", "naturalquestions"):
        splits = find_splinter_splits(name)
        assert (splits.sizes, splits.seeds, len(splits.train_files)) == ([16, 32, 64, 128], [42, 43, 44, 45, 46], 20)
        assert splits.test_file in downloads.load_registry()
    assert [find_splinter_splits(other) for other in ("drop", "sample", "nowhere", [ROW])] == [None] * 4


def test_the_registry_has_the_checksums_of_the_real_splits(shared_data):
    paths = list(shared_data.glob("*/*-train-seed-*"))
    assert len(paths) == 60
    for path in paths:
        digest = hashlib.sha256(gzip.decompress(path.read_bytes())).hexdigest()
        assert downloads.load_registry()[f"{path.parent.name}/{path.stem}"].checksum == f"sha256:{digest}"


def test_hub_validation_split_is_used_for_dev(server, monkeypatch):
    server.files["/api/datasets/owner/set"] = b'{"id": "owner/set"}'
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
    monkeypatch.setattr("datasets.load_dataset", lambda name, config: {"validation": [{**ROW, "id": config}]})
    examples = load_examples("owner/set:plain", split="dev")
    assert (examples.name, examples[0].id, examples[0].references) == ("owner/set:plain", "plain", (("Ada",),))
    assert "/api/datasets/owner/set" in server.requested_paths
    with pytest.raises(QarrError, match=r"no train split\. Choose from validation with --split"):
        load_examples("owner/set")
    with pytest.raises(QarrError, match="no such file or directory, and the Hub has no data set"):
        load_examples("owner/other")


def test_unreachable_hub_falls_back_to_its_cache_and_suggests_alternatives(monkeypatch, closed_url):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", closed_url)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    with pytest.raises(QarrError, match=r"(?s)no such file.*can't be reached.*--data FILE.*--data sample"):
        load_examples("owner/never-cached")
    monkeypatch.setattr(datasets, "load_dataset", lambda *_: {"train": [ROW]} if datasets.config.HF_HUB_OFFLINE else {})
    assert load_examples("owner/cached")[0].id == "h1"
    assert datasets.config.HF_HUB_OFFLINE is False


@pytest.mark.parametrize("path", ["other/trian.csv", "mine/trian", "./trian", "a/b/c", "sqaud", "", "x" * 5000, "a\0"])
def test_mistyped_path_sends_no_hub_request(path, server, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    with pytest.raises(QarrError, match="no such file"):
        load_examples(path)
    assert server.requested_paths == []
