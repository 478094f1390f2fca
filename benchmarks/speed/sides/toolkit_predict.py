from timing import time_prediction

import toolkit

if __name__ == "__main__":
    time_prediction(lambda folder: toolkit.load(folder).predict)
