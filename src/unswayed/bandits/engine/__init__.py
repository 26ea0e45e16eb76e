"""The compiled loop that joins an environment, an attacker and a learner."""
