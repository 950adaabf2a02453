"""Watching a query from another connection."""

from support.fleet import small_fleet


def test_a_named_request_tells_what_it_read(serve, db):
    server = serve(db=db.load(small_fleet()))

    def progress(name):
        return server.get(f"/api/v1/progress?request={name}").json()

    assert server.get("/api/v1/tree", {"Profstore-Progress": "mine"}).status == 200
    assert progress("mine")["reading"]
    assert progress("another") == {"reading": "", "count": 0}
