"""Serves the Django project's invoices over HTTP, and visits them until a file `stop` exists.

It prints the number of visits, and fails at the first answer that is not a success.
"""

import threading
from http.client import HTTPConnection
from pathlib import Path
from wsgiref.simple_server import make_server

from django.apps import apps
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

DATABASE = {
    "ENGINE": "django.db.backends.postgresql",
    "NAME": "shop",
    "ATOMIC_REQUESTS": True,
    "CONN_MAX_AGE": None,
}
settings.configure(
    INSTALLED_APPS=["billing"], DATABASES={"default": DATABASE}, ROOT_URLCONF=__name__
)
server = make_server("127.0.0.1", 0, get_wsgi_application())
Invoice = apps.get_model("billing", "Invoice")


def invoices(_request: HttpRequest) -> HttpResponse:
    invoice = Invoice.objects.create(customer="new")
    invoice.line_set.create()
    invoice.line_set.create()
    return HttpResponse(str(invoice.pk))


def payment(_request: HttpRequest, key: int) -> HttpResponse:
    invoice = get_object_or_404(Invoice, pk=key)
    invoice.line_set.first().delete()
    invoice.customer = "paid"
    invoice.save()
    return HttpResponse()


urlpatterns = [path("invoices", invoices), path("invoices/<int:key>/payment", payment)]


def post(url: str) -> str:
    connection = HTTPConnection("127.0.0.1", server.server_port)
    connection.request("POST", url)
    response = connection.getresponse()
    assert response.status == 200, f"{url}: {response.status}"
    return response.read().decode()


threading.Thread(target=server.serve_forever, daemon=True).start()
visits = 0
while not Path("stop").exists():
    post(f"/invoices/{post('/invoices')}/payment")
    visits += 1
print(visits)
