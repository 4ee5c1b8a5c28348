"""Recipe + Machine + Choices -> Plan. Nothing here reads the machine or the network."""
