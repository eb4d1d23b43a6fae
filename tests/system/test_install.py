"""Each way to get the tool, used from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAIN_JOB = "configs/reports/deform_conv_1969284661.json"


@pytest.fixture
def run(tmp_path):
    """Gives a command's output. Its folder has a copy of the consumer project."""
    shutil.copytree(Path(__file__).parent / "consumer", tmp_path / "consumer")
    (tmp_path / "consumer/specs/.settings.json").write_text("no spec, and hidden")
    environment = os.environ | {
        "CONSISTENCY_PYTHON": sys.executable,
        "CONSISTENCY_CACHE": str(tmp_path / "cache"),
        "PYTHONPATH": "",
    }

    def run(*command, code=0, **variables):
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


def package(ending):
    (found,) = (ROOT / "build/packages").glob(f"*{ending}")
    return found


def use_program(run, program, main_job):
    assert "Error 1540.5" in run(program, main_job, code=1)
    assert "2 passed" in run(program, "consumer/specs", "--seed=0")


def use_library(run, *options):
    run("cmake", "-S", "consumer", "-B", "build", "-G", "Ninja", *options)
    run("cmake", "--build", "build", "-j2")
    results = run("ctest", "--test-dir", "build")
    assert re.findall(r"Test +#\d: (\S+) \.+\W*(\w+)", results) == [
        ("kernel_test", "Passed"),
        ("specs/python", "Passed"),
        ("specs/source", "Passed"),
        ("without_a_device.specs/source", "Skipped"),
    ]


def repository(run, tmp_path):
    """The URL of the working tree as it stands, and not of the last commit."""
    run("git", "init", "-q", "-b", "main", "repository")
    git = ["git", "--git-dir", "repository/.git", "--work-tree", ROOT]
    run(*git, "add", "-A")
    run(
        *git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-qm",
        "all",
    )
    return (tmp_path / "repository").as_uri()


def test_fetch_content(run, tmp_path):
    quick = ["-DCONSISTENCY_CUDA=OFF", "-DCONSISTENCY_ONEDNN=OFF", "-DCONSISTENCY_FEW_UNITS=ON"]
    quick.append("-DCONSISTENCY_OPERATORS=deform_conv2d,unary")
    use_library(run, f"-DREPOSITORY={repository(run, tmp_path)}", *quick)
    program = tmp_path / "build/_deps/consistency-build/consistency-check"
    use_program(run, program, f"build/_deps/consistency-src/{MAIN_JOB}")


@pytest.mark.skipif(
    os.geteuid() != 0 or Path("/usr/bin/consistency-check").exists(),
    reason="it installs a package, which needs root and must replace nothing",
)
def test_deb(run):
    run("dpkg", "--install", package(".deb"))
    try:
        # Containers tell dpkg to leave out /usr/share/doc.
        use_program(run, "/usr/bin/consistency-check", ROOT / MAIN_JOB)
    finally:
        run("dpkg", "--purge", "consistency-check")


def test_tarball(run, tmp_path):
    prefix = tmp_path / "moved é"
    prefix.mkdir()
    run("tar", "-xf", package(".tar.gz"), "-C", prefix, "--strip-components=1")
    program = prefix / "bin/consistency-check"
    for binary in (program, prefix / "lib/consistency-check/worker"):
        outside = re.findall(
            r"(lib[\w+]+)\.so\S* => (?!" + re.escape(str(prefix)) + ")", run("ldd", binary)
        )
        assert set(outside) <= {"libc", "libm", "libstdc++", "libgcc_s"}
    use_program(run, program, prefix / "share/doc/consistency-check" / MAIN_JOB)
    use_library(run, f"-DCMAKE_PREFIX_PATH={prefix}")

    manual = (prefix / "share/man/man1/consistency-check.1").read_text().replace("\\-", "-")
    assert all(option in manual for option in re.findall(r"--[a-z-]+", run(program, "--help")))


BASH = """source "$0/completion.bash"; read -ra COMP_WORDS <<<"$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_consistency_check consistency-check "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}" """
ZSH = """words=(${=1}); CURRENT=$#words; PREFIX=$words[-1]; _files() { : }
compadd() { print -l -- ${(M)${@:#--}:#$PREFIX*} }; source $0/completion.zsh"""
FISH = "source $argv[1]/completion.fish; complete -C $argv[2]"


@pytest.mark.parametrize(
    ("shell", "script"), [("bash", BASH), ("zsh", ZSH), ("fish", FISH)], ids=["bash", "zsh", "fish"]
)
def test_completions(run, shell, script):
    path = f"{ROOT / 'build'}:{os.environ['PATH']}"
    for typed, offered in {
        "shr": "shrink",
        "hunt --lar": "--large",
        "hunt --skip lay": "layouts",
        "--sug": "--suggest-tolerance",
        "init --pl": "--plugin",
        "init roi": "roi_align",
        "x.json --format ju": "junit",
        "ops --format m": "markdown",
        "power --format j": "json",
    }.items():
        line = f"consistency-check {typed}"
        assert run(shell, "-c", script, ROOT / "packaging", line, PATH=path).split() == [offered]


TESTS = """
import torch
from consistency_check import assert_consistent
call = {"reference": lambda x: x.softmax(0), "inputs": [torch.randn(30)], "seeds": 0}
def test_right(): assert_consistent(lambda x: x.exp() / x.exp().sum(), **call)
def test_wrong(): assert_consistent(lambda x: x.softmax(0) * 1.001, **call)
"""


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip_install(way, run, tmp_path):
    """The environment borrows this one's PyTorch, and sees no nvcc but that of the extra."""
    run(sys.executable, "-m", "venv", "--system-site-packages", "venv")
    source = package(".whl").as_uri() if way == "wheel" else f"git+{repository(run, tmp_path)}"
    quick = "-DCONSISTENCY_CUDA=OFF -DCONSISTENCY_ONEDNN=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O0"
    quick += " -DCONSISTENCY_OPERATORS=deform_conv2d,softmax,unary"
    run("venv/bin/pip", "install", f"consistency-check[cuda] @ {source}", CMAKE_OPTIONS=quick)
    program = tmp_path / "venv/bin/consistency-check"
    use_program(run, program, ROOT / MAIN_JOB)

    (tmp_path / "test_mine.py").write_text(TESTS)
    output = run("venv/bin/python", "-m", "pytest", "test_mine.py", code=1)
    assert "1 failed, 1 passed" in output
    assert "derived tolerance" in output

    (nvcc,) = tmp_path.glob("venv/lib/*/site-packages/nvidia/cu*/bin/nvcc")
    output = run(
        program, ROOT / "docs/tutorial/softmax.json", "--seed=0", code=1, CUDACXX=str(nvcc)
    )
    assert "as nvcc's PTX" in output
    assert "(missing_barrier)" in output


def test_the_wheel_is_small_and_for_many_linuxes():
    assert "manylinux" in package(".whl").name
    assert package(".whl").stat().st_size < 100e6
