"""The warm process that answers the service's requests for predictions."""
