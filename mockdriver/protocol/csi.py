"""The messages of protos/csi.proto. csi.pyi lists them."""

from mockdriver.protocol.descriptors import load

globals().update(load("csi"))
