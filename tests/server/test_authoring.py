import functools

import pytest

from tests.guide.pictures import HARBOUR, TILES, jpeg, photo, poster

PICTURE = f"{HARBOUR}.jpg"


@pytest.fixture
def author(server):
    def request(method, path, body=None):
        return server.request(method, f"/api/author/{path}", body, token=server.author_token)

    return request


def test_an_item_is_removed_added_described_and_then_recognised(server, author, pack):
    assert author("DELETE", f"items/{TILES}").status == 200
    assert not server.post("/api/locate", jpeg(photo(TILES))).json["found"]
    add = functools.partial(
        author, "POST", "items/caf%C3%A9%20wall/pictures/front.jpg", jpeg(poster(TILES), gps=(5, 6))
    )
    added = add().json
    assert (added["views"][0]["reference"], added["advice"], "latitude" in added) == ("café wall/front.jpg", [], False)
    assert add().json["advice"] == ["café wall already has this picture"]
    label = {"reference": "café wall/front.jpg", "x": 10, "y": 20, "text": "Corner"}
    fields = {"title": "Tiles", "latitude": "47,5", "longitude": 9.7, "labels": [label]}
    assert author("PATCH", "items/caf%C3%A9%20wall", fields).status == 200
    (match,) = server.post("/api/locate", jpeg(photo(TILES))).json["matches"]
    assert (match["item"], match["title"], match["latitude"]) == ("café wall", "Tiles", 47.5)
    assert [each["text"] for each in match["labels"]] == ["Corner"]
    assert list(pack.parent.iterdir()) == [pack]
    assert b"A. Photographer" not in pack.read_bytes()


def test_a_change_leaves_the_other_fields(server, author):
    before = server.get(f"/api/items/{HARBOUR}").json
    assert author("PATCH", f"items/{HARBOUR}", {"title": "=Port"}).json == before | {"title": "=Port"}
    assert f"{HARBOUR},'=Port," in author("GET", "guide.csv").body.decode()
    assert [each["item"] for each in author("GET", "items?q=PORT").json["items"]] == [HARBOUR]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "must be a JSON object"),
        (b"[]", "must be a JSON object"),
        ({"titel": "x"}, "no field 'titel'"),
        ({"title": 5}, "title must be text"),
        ({"latitude": 91, "longitude": 0}, "latitude is '91'"),
        ({"latitude": 1}, "needs both"),
        ({"width_m": float("inf")}, "must be a number"),
        ({"labels": [{"x": 1}]}, "each label needs"),
        ({"labels": [{"reference": "other.jpg", "x": 1, "y": 1, "text": "a"}]}, "has no picture"),
        ({"labels": [{"reference": PICTURE, "x": 9999, "y": 1, "text": "a"}]}, "is outside"),
    ],
)
def test_a_wrong_change_is_refused_and_the_pack_stays(author, pack, body, cause):
    before = pack.read_bytes()
    reply = author("PATCH", f"items/{HARBOUR}", body)
    assert (reply.status, cause in reply.json["error"], pack.read_bytes() == before) == (400, True, True)


@pytest.mark.parametrize(
    "path", ["..%2Fout/pictures/a.jpg", "a/pictures/..%2Fa.jpg", "a%00/pictures/a.jpg", "a/pictures/.a"]
)
def test_a_name_cannot_be_a_path(author, path):
    assert "cannot be a name" in author("POST", f"items/{path}", jpeg(poster(TILES))).json["error"]


@pytest.mark.parametrize("length", [0, 900])
def test_a_broken_picture_is_refused_by_its_own_name(author, length):
    reply = author("POST", "items/new/pictures/mine.jpg", jpeg(poster(TILES))[:length])
    assert (reply.status, reply.json["error"].split(":")[0]) == (400, "mine.jpg")
