"""Random programs and inputs."""
