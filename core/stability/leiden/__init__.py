"""The partition with the highest stability, by the Leiden scheme (Traag and others, 2019).

A round moves nodes between communities, splits each community into well-knit groups, and repeats
with the groups as nodes. Moving, grouping and merging each have a form for a dense matrix and one
for sparse rows; everything above them is shared.
"""
