"""The keys of `params.yaml`, a module for each section, so that an edit reruns only its stage."""
