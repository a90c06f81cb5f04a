"""Shows what each method gains, by timing the inputs that take it with the method on and off."""
