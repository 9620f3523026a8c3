"""Add to each person the movies they like, looked up in the target cluster's index `media`."""


async def index(item, options, client):
    person = item["_source"]
    person["faveMovies"] = []
    if ids := person.get("favoriteMovieIDs"):
        reply = await client.mget(index="media", ids=ids)
        movies = [movie["_source"] for movie in reply["docs"] if movie.get("found")]
        person["faveMovies"] = [{"name": movie["name"], "id": movie["id"]} for movie in movies]
    return [{"index": {"_index": options.index, "_id": item["_id"]}}, person]
