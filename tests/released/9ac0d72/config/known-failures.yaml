unpublish-missing-node-ok/missing-node: {reason: the back end cannot tell, intermittent: true}
