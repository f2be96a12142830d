"""A small retrieval program on LangChain's stock clients: `retrieval.py URL KEY CHAT EMBEDDER RERANKER QUESTION`."""

import json
import sys

from langchain_cohere import CohereRerank
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

NOTES = [
    "The freezer on the second floor is defrosted on Mondays.",
    "The centrifuge must be balanced before each run, or it will shake.",
    "Visitors sign in at the front desk and get a badge.",
    "The centrifuge was bought in 2019 from a supplier in Hamburg.",
    "Coffee beans are in the cupboard above the sink.",
]

url, key, chat, embedder, reranker, question = sys.argv[1:]
embeddings = OpenAIEmbeddings(base_url=url, api_key=key, model=embedder, check_embedding_ctx_length=False)
found = InMemoryVectorStore.from_texts(NOTES, embeddings).similarity_search(question, k=3)
rerank = CohereRerank(base_url=url.removesuffix("/v1"), cohere_api_key=key, model=reranker, top_n=1)
(best,) = rerank.compress_documents(found, question)
answer = ChatOpenAI(base_url=url, api_key=key, model=chat, max_tokens=200).invoke(f"{best.page_content}\n{question}")
print(json.dumps({"found": [each.page_content for each in found], "best": best.page_content, "answer": answer.content}))
