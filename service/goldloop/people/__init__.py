"""Accounts, roles and what each may do, and the record of what they did."""
