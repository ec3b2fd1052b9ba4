from conformance.reference.attacher import Attacher
from conformance.reference.program import main

main(Attacher)
