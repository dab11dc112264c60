# Pearl's firing squad: two riflemen shoot if the court orders it.
Order ~ Bernoulli(0.6)
A = Order
B = Order
Death = A or B
