"""The messages of protos/cri.proto. cri.pyi lists them."""

from mockdriver.protocol.descriptors import load

globals().update(load("cri"))
