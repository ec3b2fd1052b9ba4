from conformance.reference.attacher import ReferenceAttacher
from conformance.reference.program import main

main(ReferenceAttacher)
