def test_types(page):
    page.goto("http://localhost:3000/")
    page.fill("#text", "typed")
    page.click("button")
    print("result", page.title())


def test_keeps_a_profile(browser_type, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    for _ in range(2):
        context = browser_type.launch_persistent_context(tmp_path / "link")
        page = context.new_page()
        page.goto("http://localhost:3000/")
        print("result", page.evaluate("localStorage.visits = +(localStorage.visits ?? 0) + 1"))
        context.close()
