import pytest

from edge_retrieval.errors import InputError
from edge_retrieval.tables import read_table

COLUMNS = {"item": (), "width_m": ("width",), "title": ()}
CLEAN = 'item,width_m,title\ncafé,1.5,"Bar, ""old""\nand new"\n'


def rows(data):
    found = read_table(data, COLUMNS, ["item"], "guide.csv")
    return [(row.text("item"), row.number("width_m"), row.text("title")) for row in found]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        'ITEM;Width (m);Title;\r\ncafé;1,5;"Bar, ""old""\nand new";\r\n;;;\r\n'.encode(),
        'Our guide, 2026\n\n"title"\t"item"\twidth\n\n"Bar, ""old""\nand new"\t café \t1.5\n'.encode(),
        f"Item\n\n{CLEAN}".encode(),
        ("sep=,\n" + CLEAN + "item,width_m,title\n").encode(),
    ],
)
def test_files_as_people_save_them_read_alike(data):
    assert rows(data) == [("café", 1.5, 'Bar, "old"\nand new')]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"name,title\na,b\n", "no header row that names the columns item"),
        (b"item,width,width_m\n", "line 1: has two columns for width_m"),
        (b'item,title\n"a","x\ny"\nb,one, two\n', "line 4: has more cells"),
        (b"item,width\n\na,wide\n", "line 3: width_m is 'wide'"),
        (b"item,width\na,nan\n", "line 2: width_m is 'nan'"),
        (b'item,title\na,"open\nb,c\n', "line 2: .*quotation mark"),
    ],
)
def test_faults_name_their_line(data, message):
    with pytest.raises(InputError, match=message):
        rows(data)
