from esx.cluster import mapped_fields, merge_mappings

TEXT, KEYWORD = {"type": "text"}, {"type": "keyword"}


def test_the_walk_names_each_field_and_may_stay_out_of_nested_ones():
    mapping = {
        "properties": {
            "file": {"properties": {"name": TEXT | {"fields": {"raw": KEYWORD}}}},
            "parts": {"type": "nested", "properties": {"body": TEXT}},
        }
    }
    assert list(dict(mapped_fields(mapping))) == ["file", "file.name", "parts", "parts.body"]
    assert list(dict(mapped_fields(mapping, objects_only=True))) == ["file", "file.name", "parts"]


def test_a_merge_asks_about_each_shared_field_and_takes_a_refused_one_whole():
    under = {"properties": {"file": {"properties": {"name": TEXT | {"store": True}, "a": TEXT}}}}
    over = {"properties": {"file": {"properties": {"name": KEYWORD, "b": TEXT}}}}
    asked = []

    def is_object(name, first, second):
        asked.append(name)
        return "properties" in second

    merged = merge_mappings(under, over, should_merge=is_object)
    assert merged["properties"]["file"]["properties"] == {"name": KEYWORD, "a": TEXT, "b": TEXT}
    assert asked == ["file", "file.name"]
