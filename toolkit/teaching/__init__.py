"""What a task needs to learn from a teacher: the contract, and Hub models with their tokens aligned to words."""
