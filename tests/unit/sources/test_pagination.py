"""Paging, and the sharing of equal fields between decoded pods."""

import json
import threading

import msgspec
import pytest

from kubectl_quota.model import kinds
from kubectl_quota.sources.cluster.pagination import read_pages
from kubectl_quota.sources.object_decoder import decode_object, share_fields
from tests.support.builders import build_pod


def encode_page(items, token, metadata_first):
    fields = [("metadata", {"continue": token}), ("items", items)]
    return json.dumps(dict(fields if metadata_first else reversed(fields)), separators=(",", ":")).encode()


@pytest.mark.parametrize("metadata_first", [True, False])
def test_each_page_is_fetched_once_and_in_order(metadata_first):
    pages, tokens = {"": ([1, 2], "a"), "a": ([], "b"), "b": ([3], "")}, []

    def fetch_page(token, on_head):
        tokens.append(token)
        on_head(page := encode_page(*pages[token], metadata_first))
        return page

    assert list(read_pages(fetch_page, int, "list")) == [1, 2, 3]
    assert tokens == ["", "a", "b"]


def test_one_page_is_requested_ahead_of_the_page_that_is_being_read():
    second_requested, tokens = threading.Event(), []

    def fetch_page(token, on_head):
        tokens.append(token)
        on_head(page := encode_page([1], token + "a", metadata_first=True))
        if token:
            second_requested.set()
        assert second_requested.wait(30)
        return page

    assert next(read_pages(fetch_page, int, "list")) == 1
    assert tokens == ["", "a"]


def test_page_requested_with_the_token_of_a_failed_attempt_is_not_used():
    def fetch_page(token, on_head):
        on_head(encode_page([], "" if token else "stale", metadata_first=True))
        return encode_page([token], "" if token else "current", metadata_first=True)

    assert list(read_pages(fetch_page, str, "list")) == ["", "current"]


def test_sharing_fields_changes_no_value():
    manifests = [build_pod(f"p{index}", cpu=cpu) for index, cpu in enumerate(["1", "1", "2", "2"])]
    manifests[3]["spec"]["nodeName"] = "node-1"

    def decode_pods():
        return [decode_object(kinds.POD, msgspec.json.encode(manifest)) for manifest in manifests]

    pods = list(share_fields(decode_pods()))
    assert pods == decode_pods()
    assert pods[0].spec is pods[1].spec
    assert pods[2].spec.containers is pods[3].spec.containers
