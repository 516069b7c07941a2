"""The program in which LiteRT-LM chats with a bundle whose words are w0, w1 and so on."""

from contextlib import suppress
from pathlib import Path

from _runner import serve


def longest_prompt(engine) -> int:
    """Up to which every prompt fits. A longer one may, where it needs no padding."""
    fits = 0
    with suppress(RuntimeError):
        while True:
            with engine.create_session(apply_prompt_template=False) as session:
                session.run_prefill(["w5 " * (fits + 1)])
            fits += 1
    return fits


def chat(lm, job):
    Path("model.litertlm").write_bytes(job["file"])
    engine = lm.Engine(
        "model.litertlm", backend=lm.Backend.CPU(thread_count=1), cache_dir=":nocache"
    )
    greedy = lm.SamplerConfig(top_k=1, top_p=1.0, temperature=1.0)
    texts = []
    with engine.create_session(
        apply_prompt_template=False, sampler_config=greedy, max_output_tokens=4
    ) as session:
        for prompt in job["prompts"][:-1]:
            session.run_prefill([prompt])
            texts.append(session.run_decode().texts[0])
        session.run_prefill(job["prompts"][-1:])
        score = session.run_text_scoring(["w7 w21 w9"]).scores[0]
    return {"texts": texts, "score": score, "longest_prompt": longest_prompt(engine)}


serve({"litert-lm": ("litert_lm", chat)})
