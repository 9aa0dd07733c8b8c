"""What `tfhpc new` hands out. NAME.py becomes train.py, and NAME_predict.py becomes predict.py."""
