"""What a call may use of the machine: threads, memory and time."""
