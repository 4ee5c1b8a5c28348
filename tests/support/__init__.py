"""What the tests share: wheels, a server, a user's machine and fake hardware."""
