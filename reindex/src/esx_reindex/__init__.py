"""Copy and migrate Elasticsearch and OpenSearch indices."""
