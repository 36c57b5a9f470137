"""A push-to finder: the solver tells a planetarium app where a telescope without motors points."""
