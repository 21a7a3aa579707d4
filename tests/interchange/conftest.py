import zipfile

import pytest
from lxml import etree


@pytest.fixture(scope="session")
def archive(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interchange")
    with zipfile.ZipFile(shared / "data/interchange.zip") as file:
        file.extractall(folder)
    return folder


@pytest.fixture(scope="session")
def validate(archive):
    schemas = {
        root: etree.XMLSchema(etree.parse(archive / "schemas" / name))
        for root, name in (("PcGts", "pagecontent.xsd"), ("alto", "alto-4-3.xsd"))
    }

    def check(data):
        root = etree.fromstring(data)
        schemas[etree.QName(root).localname].assertValid(root)

    return check
