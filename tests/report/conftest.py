import pytest
from support import start_cli


@pytest.fixture
def serve():
    """Starts `saggar report --serve`, and gives its process, which has a `url`."""
    started = []

    def start(*arguments):
        started.append(server := start_cli("report", "--serve", *arguments))
        server.url = server.stdout.readline().split()[-1]
        return server

    yield start
    for server in started:
        server.kill()
        server.communicate()
