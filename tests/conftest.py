import os
import sys

# Two devices on any machine, so that the sharded paths are always the ones under test.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
# Most of the suite's time is spent compiling programs that then run only briefly.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")

import hypothesis
import pytest

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `polytrain` in this process, in an empty folder. Gives (status, stdout, stderr)."""
    from polytrain import cli
    from polytrain.cli import applying, fitting, touring

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "gc", type("NoGc", (), {"set_threshold": int, "freeze": int}))
    for module in (applying, fitting, touring):
        monkeypatch.setattr(module, "use_compilation_cache", lambda: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["polytrain", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return (ended.value.code, *capsys.readouterr())

    return run
