"""Finding a policy's allowed and blocked terms in comments, through disguises."""
