"""Reads the Application and the live objects into an observation, which holds no value of any object."""
