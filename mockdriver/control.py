"""The messages of protos/control.proto. control.pyi lists them."""

from mockdriver.descriptors import load

globals().update(load("control"))
