def test_every_route_is_in_a_listed_section_and_those_of_agents_come_first(api_as):
    schema = api_as("agent").get("/api/v1/schema").json()
    sections = [tag["name"] for tag in schema["tags"]]
    operations = [one for path in schema["paths"].values() for one in path.values()]
    assert {tag for one in operations for tag in one["tags"]} == set(sections)
    assert schema["paths"]["/api/v1/sessions"]["post"]["tags"] == sections[:1]
    assert schema["paths"]["/api/v1/agent-runs"]["post"]["tags"] == ["runs"]
