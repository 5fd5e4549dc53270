"""What a request passes through before its route: the connection, the gate, and the intake of its body."""
