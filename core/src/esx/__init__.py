"""Keep an Elasticsearch or OpenSearch index equal to its source."""
