import time

from twilio.rest import Client

sent = []


def notify(text):
    sent.append(text)
    Client().messages.create(to="+10000000000", body=f"{time.ctime()}: {sent[-3:]}")
