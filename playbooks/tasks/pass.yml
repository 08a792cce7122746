---
# A cluster with no problem has nothing left to do. A condition in place of this file would print "skipping".
[]
