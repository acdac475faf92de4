"""A saved notebook, converted without a kernel or a network."""

import base64
import re

import nbformat
import pytest

from tests.notebook.support import WINDOW


def test_nbconvert_shows_the_diagnosis_and_the_graph(run):
    nbconvert = pytest.importorskip("nbconvert")
    source = f"%%jaxshape\n{WINDOW}"
    outputs = [nbformat.v4.new_output("display_data", data) for data in run(source).outputs]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source, outputs=outputs)])
    page, _ = nbconvert.HTMLExporter(template_name="basic").from_notebook_node(notebook)
    assert "This slice moves at run time" in page
    assert "%%jaxshape --fix dynamic_slice" in page
    [image] = re.findall(r'src="([^"]*)"', page)
    assert b"SL102" in base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"))
