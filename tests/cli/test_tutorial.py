import pytest
import tutorial
from support import git


@pytest.mark.long
def test_each_command_of_the_tutorial_prints_what_the_page_shows(tmp_path):
    folder = tutorial.follow(tutorial.PAGE.read_text(), tmp_path)
    assert git(folder / "primes", "diff", "--name-only", "HEAD~2") == "primes.py"
    assert git(folder / "primes", "status", "--porcelain") == ""
    assert "Stop at the first divisor" in (folder / "report.html").read_text()


@pytest.mark.parametrize("commands", ["echo 12", "echo 21", "echo 1; false; true", "true"])
def test_a_page_that_is_out_of_date_fails(tmp_path, commands):
    with pytest.raises(AssertionError, match=r"The page shows|exited 1"):
        tutorial.follow(f"```sh\n{commands}\n```\n\n```text\n1\n```\n", tmp_path)
