import pytest
from outputs.rig import DIRECTIONS, listen, port_of
from support import voxloc

from voxloc.cli import main
from voxloc.outputs.addresses import Address, Broker, mqtt_broker, odas_addresses, serve_address


def test_addresses():
    assert serve_address("8080") == ("127.0.0.1", 8080)
    assert serve_address("0.0.0.0:80") == ("0.0.0.0", 80)
    assert str(serve_address("[::1]:80")) == "[::1]:80"
    assert odas_addresses("pi.local:9000,9001") == [("pi.local", 9000), ("pi.local", 9001)]
    assert mqtt_broker("mqtt://hub") == Broker(Address("hub", 1883), False, None, None)
    assert mqtt_broker("mqtts://me%40home@hub/a/b#/") == Broker(Address("hub", 8883), True, "me@home", "a/b#")
    assert mqtt_broker("mqtt://[::1]:5/a") == Broker(Address("::1", 5), False, None, "a")


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--serve", "http://localhost:80", "[HOST:]PORT"),
        ("--serve", "70000", "65535"),
        ("--odas", "9000", "localhost:9000,9001"),
        ("--odas", "a..b:9000", "HOST:PORT"),
        ("--odas", "localhost:9000,9000", "different ports"),
        ("--mqtt", "localhost:1883", "mqtt://[USER@]HOST"),
        ("--mqtt", "http://localhost", "mqtt://[USER@]HOST"),
        ("--mqtt", "mqtt://localhost:0", "65535"),
        ("--mqtt", "mqtt://me:sesame@localhost", "VOXLOC_MQTT_PASSWORD"),
        ("--mqtt", "mqtt://me@home:sesame@localhost", "mqtt://[USER@]HOST"),
        ("--mqtt", "me:sesame@localhost", "mqtt://[USER@]HOST"),
    ],
)
def test_a_wrong_value_is_a_usage_error_that_names_the_fix(option, value, advice, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["track", *DIRECTIONS, option, value])
    error = capsys.readouterr().err
    assert advice in error.splitlines()[-1]
    assert "sesame" not in error


def test_a_port_in_use():
    with listen() as taken:
        done = voxloc("track", *DIRECTIONS, "--serve", port_of(taken))
    assert (done.returncode, done.stdout) == (1, "")
    [error] = done.stderr.splitlines()
    assert "the port is in use" in error
