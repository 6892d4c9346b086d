"""Every function of the header, so that none is forgotten."""

import re

import pytest

from binding import ROOT, CameoError
from c_api import call, function

CODE = re.sub(r"/\*.*?\*/", "", (ROOT / "include/cameo/cameo.h").read_text(), flags=re.DOTALL)
FALLIBLE = dict(re.findall(r"^struct cameo_error \*cameo_(\w+)\(([^;]*)\);", CODE, re.MULTILINE))
DELETERS = re.findall(r"^void (cameo_delete_\w+)\(", CODE, re.MULTILINE)


def test_the_header_was_understood():
    assert "model_run" in FALLIBLE and "cameo_delete_model" in DELETERS


@pytest.mark.parametrize("name", FALLIBLE)
def test_null_arguments_are_an_error(name):
    parameters = FALLIBLE[name].split(",")
    with pytest.raises(CameoError) as caught:
        call(name, *[0] * len(parameters))
    assert caught.value.code == 3


def test_deleting_null_neither_crashes_nor_prints(capfd):
    for name in DELETERS:
        function(name.removeprefix("cameo_"))(None)
    assert capfd.readouterr() == ("", "")
