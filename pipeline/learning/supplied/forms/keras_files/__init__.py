"""Files of Keras 2 and Keras 3, run by Keras 3 on torch. All but `form.py` import Keras, which is optional."""
