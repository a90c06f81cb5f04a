"""The row that needs a language model is left out, with its reason, where the model cannot be fetched."""

import http.server
import threading

import pytest

from tests.support.processes import run_script


def test_a_hub_that_does_not_answer_is_asked_once(tmp_path):
    pytest.importorskip("transformers")
    requests = []

    class HangsUp(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)

        do_GET = do_HEAD

    script = """
        import warnings
        from benchmarks.logits import real_logits
        with warnings.catch_warnings(record=True) as caught:
            print(real_logits(), caught[-1].message)
    """
    with http.server.HTTPServer(("127.0.0.1", 0), HangsUp) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": tmp_path,
            "no_proxy": "*",
        }
        printed = run_script(script, HF_HUB_OFFLINE=None, GPUOPS_BENCHMARK_LOGITS=None, **variables)
        hub.shutdown()
    assert printed.startswith("None real logits are not timed")
    assert len([path for path in requests if "distilgpt2" in path]) == 1
