import os
import subprocess
import sys


def test_the_tests_have_the_same_names_in_a_later_process(request):
    """xdist's workers must agree, so a name that holds the time would fail only now and then."""
    listing = subprocess.run(
        [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "-p", "no:cacheprovider"],
        cwd=request.config.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "random", "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    ours = {item.nodeid for item in request.session.items}
    assert ours - set(listing.stdout.splitlines()) == set()
