"""What an editor does on a Wagtail site."""

from django.contrib.auth.models import Group, User
from django.test import Client
from home.models import HomePage
from taggit.models import TaggedItem
from wagtail.contrib.redirects.models import Redirect
from wagtail.documents.models import Document
from wagtail.models import PageLogEntry


def deactivate_a_new_user(name):
    user = User.objects.create_user(name)
    User.objects.filter(pk=user.pk).update(is_active=False)
    return not User.objects.get(username=name).is_active


def work():
    editor = User.objects.create_superuser("editor", password="a long password")
    assert editor.pk > 2**32
    client = Client(headers={"host": "localhost"})
    client.post("/admin/login/", {"username": "editor", "password": "a long password"})
    assert client.get("/admin/").status_code == 200

    assert deactivate_a_new_user("leaver")
    group = Group.objects.create(name="New")
    group.user_set.add(editor)
    assert editor.groups.get(pk=group.pk) == group

    home = HomePage.objects.get()
    form = {"title": "News", "slug": "news", "action-publish": "Publish"}
    assert client.post(f"/admin/pages/add/home/homepage/{home.pk}/", form).status_code == 302
    page = HomePage.objects.get(slug="news")
    assert page.pk > 2**32 and page.live and client.get("/news/").status_code == 200
    assert PageLogEntry.objects.filter(page=page, user=editor, action="wagtail.publish").exists()
    for view in ["edit", "history"]:
        assert client.get(f"/admin/pages/{page.pk}/{view}/").status_code == 200

    form = {"title": "Draft", "slug": "draft", "action-submit": "Submit"}
    assert client.post(f"/admin/pages/add/home/homepage/{home.pk}/", form).status_code == 302
    assert b"Draft" in client.get("/admin/").content

    redirect = Redirect.objects.create(old_path="/old", redirect_link="https://example.com/")
    form = {"old_path": "/older", "redirect_page": page.pk}
    assert client.post(f"/admin/redirects/{redirect.pk}/", form).status_code == 302
    assert client.get("/older").url.endswith("/news/")

    document = Document.objects.create(title="Terms")
    document.tags.add("legal")
    assert TaggedItem.objects.filter(object_id=document.pk).count() == 1
    return True
